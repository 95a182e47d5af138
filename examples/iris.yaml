# The species of an iris, from a network of 27 parameters. docs/studies.md says where to get the files.
task: classify
data:
  path: iris_train.csv
  test_path: iris_test.csv
  target: species
split: {validation: 0}
refit: false
scaler: none
seed: 1234
models:
  mlp: {kind: mlp, recipe: plain, init: pytorch, units: [3], optimizer: sgd, learning_rate: 0.01, epochs: 50, batch_size: 105}
