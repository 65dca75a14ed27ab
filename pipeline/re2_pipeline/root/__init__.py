"""A pipeline's root: its folders, the versions that it pushed and the runs that it made."""
