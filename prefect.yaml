# `nightcast serve` starts a server and a worker, and deploys these.
# With a server of your own and a process pool named "nightcast": prefect deploy --all
build:
  - nightcast.flows.deployments.locate: {id: project}
  - nightcast.cli.demo.write_sample: {}  # the demo's files, if they are not there yet
pull: []

deployments:
  - name: "demo-nightly"
    entrypoint: nightcast.flows.deployments.retrain
    parameters: {study: "nightcast-demo/co2.yaml", project: "{{ project.folder }}", artifacts: "artifacts"}
    work_pool: {name: nightcast}
    schedules:
      - {cron: "0 2 * * *", timezone: UTC}
  - name: "demo-run"
    entrypoint: nightcast.flows.deployments.run
    parameters: {study: "nightcast-demo/co2.yaml", project: "{{ project.folder }}", artifacts: "artifacts"}
    work_pool: {name: nightcast}
  - name: "demo-predict"
    entrypoint: nightcast.flows.deployments.predict
    parameters: {study: "nightcast-demo/co2.yaml", project: "{{ project.folder }}", artifacts: "artifacts"}
    work_pool: {name: nightcast}
