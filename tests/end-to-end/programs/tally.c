/* With an argument, one number is negative. The branches that this decides lead to no call. */
static volatile int low, high, total, rare, number;

static void tally(int x)
{
    total++;
    if (x < 0) {
        low++;
    } else {
        high += x;
    }
    total += 2;
}

static int square(int x)
{
    return x * x;
}

__attribute__((noinline)) void survey(int special)
{
    for (int i = 0; i < square(10); i++) {
        number = i - 1000 * (i == special);
        tally(number);
    }
    for (int i = 0; i < 30; i++)
        total += i;
    rare = 0;
}

int main(int argc, char **argv)
{
    (void)argv;
    survey(100 - (argc - 1) * 40);
}
