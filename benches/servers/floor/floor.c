// The least that a server can do: one read and one write of fixed bytes for each request, parsing nothing.
// Usage: floor PORT|SOCKET REPLY

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { BATCH = 512, BACKLOG = 4096 };

static int listen_on(const char *address) {
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    struct sockaddr_in port = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    strncpy(path.sun_path, address, sizeof path.sun_path - 1);
    port.sin_port = htons(atoi(address));

    int is_path = address[0] == '/';
    int listener = socket(is_path ? AF_UNIX : AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    int failed = is_path ? bind(listener, (struct sockaddr *)&path, sizeof path)
                         : bind(listener, (struct sockaddr *)&port, sizeof port);
    if (failed || listen(listener, BACKLOG)) err(1, "%s", address);
    return listener;
}

static void watch(int poller, int socket) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = socket};
    if (epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event)) err(1, "epoll_ctl");
}

int main(int argc, char **argv) {
    if (argc != 3) errx(2, "usage: floor PORT|SOCKET REPLY");
    const char *reply = argv[2];
    size_t length = strlen(reply);
    int listener = listen_on(argv[1]), poller = epoll_create1(0);
    watch(poller, listener);

    for (;;) {
        struct epoll_event events[BATCH];
        char request[8192];
        int ready = epoll_wait(poller, events, BATCH, -1);
        for (int at = 0; at < ready; at++) {
            int socket = events[at].data.fd;
            if (socket == listener) {
                while ((socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0) watch(poller, socket);
            } else if (recv(socket, request, sizeof request, 0) <= 0 || send(socket, reply, length, MSG_NOSIGNAL) < 0) {
                close(socket);
            }
        }
    }
}
