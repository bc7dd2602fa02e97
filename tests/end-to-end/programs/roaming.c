/* A program that runs a little of several libraries, and then prints where they were loaded. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* From the library, which is preloaded. */
__attribute__((weak)) int roam(unsigned seed, int (*compare)(const void *, const void *));

#ifdef LIBRARY
static unsigned next(unsigned *state)
{
    return *state = *state * 1103515245U + 12345U;
}

int roam(unsigned seed, int (*compare)(const void *, const void *))
{
    unsigned numbers[24];
    size_t count = 8 + seed % 16;

    for (size_t i = 0; i < count; i++)
        numbers[i] = next(&seed) >> 20;
    qsort(numbers, count, sizeof *numbers, compare);
    return (int)numbers[count / 2];
}
#else
static int compare(const void *a, const void *b)
{
    return (int)(*(const unsigned *)a - *(const unsigned *)b);
}

int main(int argc, char **argv)
{
    double middle = roam(argc > 1 ? (unsigned)atoi(argv[1]) : 0, compare);
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[256];

    while (maps && fgets(line, sizeof line, maps))
        fputs(line, stdout);
    if (maps)
        fclose(maps);
    return pow(sin(middle), 2) + log(middle + 1) < 0;
}
#endif
