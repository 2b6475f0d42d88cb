"""The HTTP side: git, REST, GraphQL and Conduit, with injected faults."""
