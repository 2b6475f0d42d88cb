"""GitHub's GraphQL API: the subset that schema.graphql declares."""
