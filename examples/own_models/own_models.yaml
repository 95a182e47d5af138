# Three models of your own, beside the defaults. After `nightcast demo`:
#   nightcast run examples/own_models/own_models.yaml --data-dir nightcast-demo
data:
  path: co2.csv
  target: CO2 (ppm)
horizon: 13
models:
  auto:
  forest: {kind: "forest:build", search: {min_samples_leaf: [2, 5, 20]}}
  convolution: {kind: "convolution:build", filters: 8}
  drift: {kind: "drift:Drift"}
