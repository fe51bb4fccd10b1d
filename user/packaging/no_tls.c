/*
 * For `make static` only. libmicrohttpd's archive calls GnuTLS, which needs libraries that have no
 * archives. --listen speaks no TLS, so install.mk links every such call to this. Only the library's
 * start and end make one.
 */
int no_tls(void);

int no_tls(void)
{
	return 0;
}
