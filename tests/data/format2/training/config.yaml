positive_label: same
metric: auc
seed: 3
model:
  dropout: 0
training:
  epochs: 2
  batch_size: 16
  learning_rate: 0.01
