# Saves the state of HAProxy's servers, once or every SECONDS.
# It needs only perl-base, which every Debian and Ubuntu system has.
use strict;
use warnings;
use Fcntl qw(:DEFAULT :flock);
use IO::Socket::UNIX;

my ($socket, $file, $seconds) = @ARGV;
defined $file or die "usage: perl save-state.pl SOCKET FILE [SECONDS]\n";

# Returns nothing if HAProxy is not running, or has not loaded lbreg's lines yet.
sub read_state {
    my $haproxy = IO::Socket::UNIX->new(Peer => $socket);
    return if !$haproxy && ($!{ENOENT} || $!{ECONNREFUSED});
    $haproxy or die "cannot connect to $socket: $!\n";
    print $haproxy "show servers state\n";
    my $state = do { local $/; <$haproxy> } // '';
    # A complete reply has a version, a header, servers and an empty line.
    $state =~ /\A1\n# .*\n\d/ && $state =~ /\n\n\z/
        or die "the reply from $socket is incomplete, so $file is unchanged\n";
    # The columns after the 20th would override later edits of "ssl" and "port" in the configuration.
    $state =~ s/^((?:# )?(?:\S+ ){19}\S+) .*$/$1/mg;
    return $state;
}

# Leaves out what changes all the time: a server's age, and the bit for "check in progress".
sub essentials {
    return $_[0] =~ s/^(\d+ (?:\S+ ){8})\d+ ((?:\S+ ){3})(\d+)/$1 . $2 . ($3 >> 1)/mger;
}

sub saved_state {
    open my $saved, '<', $file or return '';
    return do { local $/; <$saved> } // '';
}

sub replace_file {
    my ($state, $draft) = (@_, "$file.new");
    unlink $draft;
    sysopen my $out, $draft, O_WRONLY | O_CREAT | O_EXCL, 0644 or die "cannot create $draft: $!\n";
    print($out $state) && $out->flush && $out->sync && close($out) && rename($draft, $file)
        or die "cannot write $draft, so $file is unchanged: $!\n";
}

sub save {
    # The lock keeps a slow periodic save from replacing the newer one made for a reload.
    sysopen my $lock, "$file.lock", O_WRONLY | O_CREAT | O_NOFOLLOW, 0600 or die "cannot open $file.lock: $!\n";
    flock $lock, LOCK_EX or die "cannot lock $file.lock: $!\n";
    my $state = read_state() // return;
    replace_file($state) if essentials($state) ne essentials(saved_state());
}

$SIG{ALRM} = sub { die "no reply from $socket within 10 seconds, so $file is unchanged\n" };
while (1) {
    alarm 10;
    save();
    alarm 0;
    last if !$seconds;
    sleep $seconds;
}
