# Air pressure in Beijing, an hour ahead. docs/studies.md says where to get the file.
data:
  path: PRSA_data_2010.1.1-2014.12.31.csv
  time: [year, month, day, hour]
  target: PRES
split: {validation: 0, test: 2014-01-01}
horizon: 1
lookback: 7
refit: false
scaler: minmax
metric: rmse
seed: 455
models:
  lstm: {kind: lstm, recipe: plain, units: [64], dropout: 0.2, epochs: 10, batch_size: 16}
