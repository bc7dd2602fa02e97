// Code whose lines, functions and branches an optimiser leaves at odds with each other.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define KEPT __attribute__((noinline))

static KEPT int scaled(int value)
{
    return value * 3;
}

static KEPT int scaled(const char *text)
{
    return atoi(text) * 5;
}

int inlined_and_kept(int value)
{
    if (value > 1000)
        puts("large");
    return value + 1;
}

KEPT int never_called(int value)
{
    return printf("%d\n", value);
}

static std::vector<int> numbers = { 5, 3, 9, 1, 7, 2, 8 };

static KEPT int call_if(bool wanted, int (*function)(int))
{
    return wanted ? function(1) : 0;
}

int main(int argc, char **argv)
{
    std::map<std::string, int> seen;
    int sum = call_if(argc > 5, [](int value) {
        return printf("never %d\n", value);
    });

    std::sort(numbers.begin(), numbers.end(), [](int a, int b) { return a > b; });
    for (int number : numbers)
        if (number % 2 &&
            scaled(number) > 4 &&
            seen[std::to_string(number)]++ == 0)
            sum += inlined_and_kept(number);
    return sum + scaled(argv[argc - 1]) != 28;
}
