# Mastercard's daily high, a day ahead, with one LSTM and one GRU. docs/studies.md says where to get the file.
data:
  path: Mastercard_stock_history.csv
  target: High
split: {start: 2016-01-01, validation: 0, test: 2021-01-01}
horizon: 1
lookback: 60
refit: false
scaler: minmax
metric: rmse
seed: 455
models:
  lstm: {kind: lstm, recipe: plain, units: [125], optimizer: rmsprop, epochs: 50, batch_size: 32}
  gru: {kind: gru, recipe: plain, units: [125], optimizer: rmsprop, epochs: 50, batch_size: 32}
