use strict;
use warnings;
use Time::HiRes qw(sleep time);

my @kept;
my %modes = (
    churn => sub { my %rows = map { $_ => [$_, 'x' x (100 + rand 400)] } 1 .. 2000 },
    leak => sub { push @kept, map { 'x' x (2000 + $_ % 2) } 1 .. 10 },
);

my $start = time;
for my $tick (1 .. 20 * $ARGV[1]) {
    $modes{$ARGV[0]}->();
    my $idle = $start + $tick / 20 - time;
    sleep $idle if $idle > 0;
}
