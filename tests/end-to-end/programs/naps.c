/* Four processes that sleep and wake together, so that CPUs start and stop tracing at once. */
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    for (int doubling = 0; doubling < 2; doubling++)
        if (fork() < 0)
            return 1;
    for (int nap = 0; nap < 80; nap++)
        usleep(2000);
    while (wait(NULL) > 0)
        ;
    return 0;
}
