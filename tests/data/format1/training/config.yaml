version: 1
preset: base
embeddings: none
max_length: 32
positive_label: same
seed: 3
model:
  embedding_dim: 8
  hidden_size: 8
  num_blocks: 2
  encoder_layers: 1
  alignment: projected
  dropout: 0
training:
  epochs: 2
  batch_size: 16
  learning_rate: 0.01
