"""`re2 check`: what in a file would stop or spoil training, and the baseline to beat."""
