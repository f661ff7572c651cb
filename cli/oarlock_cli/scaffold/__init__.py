"""The work of `oarlock new`: it checks a name, and fills in the templates of a project."""
