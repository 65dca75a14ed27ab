"""Training data that is not labelled pairs: intents, positive pairs, triplets, lists and BEIR."""
