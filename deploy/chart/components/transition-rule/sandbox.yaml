# The sandbox's control plane has its own user names.
workload-controllers: kube-controller-manager
exempt-users: kube-scheduler
