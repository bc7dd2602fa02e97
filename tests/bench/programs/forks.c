/* forks COUNT [PROGRAM]: starts children one after another, and prints the milliseconds taken. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    double began = milliseconds();

    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        if (fork() == 0)
            _exit(argc > 2 ? execv(argv[2], argv + 2) : 0);
        wait(NULL);
    }
    printf("%.1f\n", milliseconds() - began);
    return 0;
}
