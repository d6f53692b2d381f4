"""The files of users and of other programs."""
