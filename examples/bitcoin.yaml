# Bitcoin, a day ahead, with four kinds of network. docs/studies.md says where to get the file.
data:
  path: Bitcoin.csv
  target: BTC-USD
split: {validation: 0, test: 2020-01-01}
horizon: 1
lookback: 60
refit: false
scaler: minmax
metric: rmse
seed: 455
models:
  mlp: {kind: mlp, recipe: plain, units: [128, 256, 128, 64], activation: relu, epochs: 10, batch_size: 32}
  rnn: {kind: rnn, recipe: plain, units: [128, 256, 128, 64], activation: relu, epochs: 10, batch_size: 32, flatten: true}
  lstm: {kind: lstm, recipe: plain, units: [128, 256, 128, 64], activation: relu, epochs: 10, batch_size: 32}
  gru: {kind: gru, recipe: plain, units: [128, 256, 128, 64], activation: relu, epochs: 10, batch_size: 32}
