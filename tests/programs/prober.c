/* prober FOLDER SECRET PORT: writes FOLDER/new, opens up FOLDER/victim, prints SECRET, and connects to loopback. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv) {
    puts("probing");
    if (argc != 4 || chdir(argv[1]))
        return 2;
    creat("new", 0600);
    chmod("victim", 0666);
    char secret[100] = "";
    if (read(open(argv[2], O_RDONLY), secret, sizeof secret - 1) > 0)
        puts(secret);
    struct sockaddr_in peer = {AF_INET, htons(atoi(argv[3])), {htonl(INADDR_LOOPBACK)}};
    connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&peer, sizeof peer);
    return 0;
}
