stamp: "{dir}/seal"
