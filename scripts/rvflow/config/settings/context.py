"""The name under which replication in at least one study is counted."""

ANY_STUDY = "any study"
