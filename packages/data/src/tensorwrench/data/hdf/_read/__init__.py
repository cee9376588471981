"""From files to items: a `Table` joins shards, and a `Column` joins their stored columns."""
