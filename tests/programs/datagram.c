/* Sends to the named Unix socket, from one end of a pair. */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

int main(int argc, char **argv) {
    struct sockaddr_un peer = {AF_UNIX};
    int pair[2];
    strncpy(peer.sun_path, argv[argc - 1], sizeof peer.sun_path - 1);
    puts("running");
    return socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) || sendto(pair[0], "x", 1, 0, (void *)&peer, sizeof peer) != 1;
}
