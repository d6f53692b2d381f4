# Every core of this machine. Limit it with --cores N.
cores: all
keep-going: true
