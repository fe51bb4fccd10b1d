#include "trace/interpreters.h"

const struct script_runner script_runners[] = {
	{NAMES("python", "pypy"), NAMES("-W", "-X"), NAMES("-c"), .language = "Python",
	 NAMES("python", "libpython", "platform-python")},
	{NAMES("ruby"), NAMES("-I", "-r", "-C", "-E"), NAMES("-e"), .language = "Ruby",
	 NAMES("ruby", "libruby")},
	{NAMES("perl"), NAMES("-I"), NAMES("-e", "-E", "-le", "-ne", "-pe"), .language = "Perl",
	 NAMES("perl", "libperl")},
	{NAMES("php"), NAMES("-c", "-d", "-z"), NAMES("-r"), .language = "PHP",
	 NAMES("php", "php-fpm", "php-cgi", "libphp")},
	{NAMES("lua", "luajit"), NAMES("-l"), NAMES("-e"), .language = "Lua",
	 NAMES("lua", "luajit", "liblua", "libluajit")},
	{NAMES("node", "nodejs"), NAMES("-r", "--require", "--import", "--loader"),
	 .with_code = NAMES("-e", "--eval", "-p")},
	{NAMES("java"),
	 .with_value = NAMES("-cp", "-classpath", "--class-path", "-p", "--module-path",
			     "--add-modules", "--add-opens", "--add-exports")},
	{NAMES("tclsh", "dotnet", "mono", "julia"), NAMES("-l"), .with_code = NAMES("-e")},
	{NAMES("sh", "bash", "dash", "ash", "zsh", "ksh"), NAMES("-o", "-O", "--rcfile"),
	 NAMES("-c", "-ec", "-lc", "-ic", "-xc"), .is_shell = true},
	{0},
};
