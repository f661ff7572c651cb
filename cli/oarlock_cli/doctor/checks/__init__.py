"""The checks. Each takes an Installation and returns findings; `doctor.report` lists them."""
