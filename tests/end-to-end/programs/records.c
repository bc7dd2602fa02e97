/* Sorts records, which an argument moves to another alignment. qsort copies them with memcpy. */
#include <stdlib.h>

enum {
    COUNT = 200,
    SIZE = 24,
};

static int compare(const void *a, const void *b)
{
    return *(const char *)a - *(const char *)b;
}

int main(int argc, char **argv)
{
    static _Alignas(64) char room[(COUNT + 1) * SIZE];
    char *records = room + 8L * argc;

    (void)argv;
    for (long i = 0; i < COUNT; i++)
        records[i * SIZE] = (char)(i / 20 * 37 % 100);
    qsort(records, COUNT, SIZE, compare);
}
