# The host's load. Ten times a second it asks for a page, and writes to memcached and to redis.
use strict;
use warnings;
use IO::Socket::INET;
use Time::HiRes qw(sleep time);

sub connect_to {
    my ($port) = @_;
    my $socket;
    sleep 0.1 until $socket = IO::Socket::INET->new("127.0.0.1:$port");
    return $socket;
}

sub ask {
    my ($socket, $request, $expected) = @_;
    print $socket $request;
    my $answer = <$socket> // 'nothing';
    $answer =~ $expected or die "expected $expected, got $answer";
}

my ($redis, $memcached) = map { connect_to($_) } 6379, 11211, 9000;
my ($session, $fragment) = ('s' x 1000, 'f' x 4000);
my $started = time;
for (my $tick = 1;; $tick++) {
    my $web = connect_to(8080);
    ask($web, "GET / HTTP/1.0\r\n\r\n", qr/ 200 /);
    1 while <$web>;
    ask($memcached, "set page:$tick:$_ 0 0 4000\r\n$fragment\r\n", qr/^STORED/) for 1 .. 8;
    # The leak: these lack "EX 60".
    ask($redis, "SET session:$tick:$_ $session\r\n", qr/^\+OK/) for 1 .. 12;

    open my $up, '>', 'clients.up' or die "clients.up: $!" if $tick == 20;
    my $idle = $started + $tick / 10 - time;
    sleep $idle if $idle > 0;
}
