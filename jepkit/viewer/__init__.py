"""Pages for auditors. They show the answers of `jepkit.audit` and `jepkit.review`, and no more."""
