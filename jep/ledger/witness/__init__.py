"""C2SP tlog-witness: `client` asks for cosignatures, and `server` gives those of a `Witness`."""
