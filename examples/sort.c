/* The demo's workload: sorts a few numbers, and exits with 0 if they end up in order. */
enum {
    COUNT = 8,
};

static void swap(int *a, int *b)
{
    int kept = *a;

    *a = *b;
    *b = kept;
}

static int partition(int *numbers, int count)
{
    int smaller = 0;

    for (int i = 0; i < count - 1; i++)
        if (numbers[i] < numbers[count - 1])
            swap(&numbers[i], &numbers[smaller++]);
    swap(&numbers[smaller], &numbers[count - 1]);
    return smaller;
}

static void quick_sort(int *numbers, int count)
{
    if (count > 1) {
        int pivot = partition(numbers, count);

        quick_sort(numbers, pivot);
        quick_sort(numbers + pivot + 1, count - pivot - 1);
    }
}

static int is_sorted(const int *numbers, int count)
{
    for (int i = 1; i < count; i++)
        if (numbers[i - 1] > numbers[i])
            return 0;
    return 1;
}

int main(void)
{
    static int numbers[COUNT] = { 31, 4, 15, 92, 65, 35, 89, 26 };

    quick_sort(numbers, COUNT);
    return is_sorted(numbers, COUNT) ? 0 : 1;
}
