/*
 * workload compute|nap|switch ROUNDS: branchy work in libc, a little of it between sleeps, or six
 * processes that wake each other.
 */
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SEED
#define SEED 1
#endif

enum {
    WORDS = 2000,
    WORD_SIZE = 24,
    PROCESSES = 6,
};

static int compare_words(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int compute(long rounds, int count, useconds_t nap)
{
    static char words[WORDS][WORD_SIZE];
    unsigned seed = SEED;
    int matches = 0;
    regex_t pattern;

    regcomp(&pattern, "^[0-9a-f]*(a|b)+.[1-5]", REG_EXTENDED | REG_NOSUB);
    while (rounds--) {
        for (int i = 0; i < count; i++)
            snprintf(words[i], WORD_SIZE, "%x %.2f", rand_r(&seed), i / 7.0);
        qsort(words, (size_t)count, WORD_SIZE, compare_words);
        for (int i = 0; i < count; i++)
            matches += !regexec(&pattern, words[i], 0, NULL, 0);
        if (nap)
            usleep(nap);
    }
    regfree(&pattern);
    return !matches;
}

static int pass_token(long rounds)
{
    int pipes[PROCESSES][2], self = 0;
    char token = 0;

    for (int i = 0; i < PROCESSES; i++)
        if (pipe(pipes[i]) < 0)
            return 1;
    while (self + 1 < PROCESSES && fork() == 0)
        self++;
    while (rounds--)
        if (write(pipes[(self + 1) % PROCESSES][1], &token, 1) != 1 ||
            read(pipes[self][0], &token, 1) != 1)
            return 1;
    wait(NULL);
    return 0;
}

int main(int argc, char **argv)
{
    long rounds = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

    if (rounds <= 0)
        return 2;
    if (!strcmp(argv[1], "switch"))
        return pass_token(rounds);
    return strcmp(argv[1], "nap") ? compute(rounds, WORDS, 0) : compute(rounds, 3, 100);
}
