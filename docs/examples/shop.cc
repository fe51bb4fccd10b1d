// A service that never closes a session. It has served a million when it goes into the background.
#include <chrono>
#include <string>
#include <thread>
#include <unistd.h>

struct Session {
	virtual ~Session() = default;
	Session *older = nullptr;
	char user[120] = {};
};

static Session *sessions;

static void open_session(const std::string &request)
{
	Session *session = new Session;

	request.copy(session->user, sizeof(session->user) - 1);
	session->older = sessions;
	sessions = session;
}

static void serve(int requests)
{
	for (int i = 0; i < requests; i++)
		open_session(std::string(400, 'x'));
}

int main()
{
	serve(1000000);
	if (daemon(1, 0))
		return 1;
	for (int i = 0; i < 600; i++) {
		serve(2000);
		std::this_thread::sleep_for(std::chrono::milliseconds(100));
	}
}
