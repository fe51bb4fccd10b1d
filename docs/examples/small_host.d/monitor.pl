# Healthy: it keeps its last 60 readings.
use strict;
use warnings;

my @readings;
while (1) {
    open my $file, '<', '/proc/meminfo' or die "/proc/meminfo: $!";
    push @readings, { map { /^(\S+):\s+(\d+)/ } <$file> };
    shift @readings if @readings > 60;
    select undef, undef, undef, 0.25;
}
