"""What Phabricator knows and the rules it applies, free of HTTP. Its users are GitHub's."""
