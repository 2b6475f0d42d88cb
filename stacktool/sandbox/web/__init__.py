"""The forge on the wire: git, REST and GraphQL, and the faults that can befall them."""
