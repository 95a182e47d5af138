# Google's opening price, a day ahead, with four stacked LSTMs. docs/studies.md says where to get the files.
data:
  path: Google_Stock_Price_Train.csv
  test_path: Google_Stock_Price_Test.csv
  target: Open
split: {validation: 0}
horizon: 1
lookback: 60
refit: false
scaler: minmax
metric: rmse
seed: 455
models:
  lstm: {kind: lstm, recipe: plain, units: [50, 50, 50, 50], dropout: 0.2, epochs: 100, batch_size: 32}
