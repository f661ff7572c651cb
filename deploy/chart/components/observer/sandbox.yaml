database: "{dir}/observer/history.db"
cluster-name: sandbox
