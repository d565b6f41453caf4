"""Controls: each a thin layer of ordinary signed events on the recorder."""
