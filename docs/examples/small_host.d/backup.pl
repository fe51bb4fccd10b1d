# Hangs: it waits for a server that never answers.
use strict;
use warnings;

my @files = map { "/home/file$_" } 1 .. 15_000;
sleep;
