/* Freestanding code that makes the compiler use many sections, directives and operand forms. */
typedef __vector float floats;

static int counts[100];
int total;
long long wide = 5;
const char *greeting = "hi\n\377";
floats scaled[8];

__attribute__((noinline)) double f1(double x, int n) {
    switch (n) {
    case 0: return x * 1.5;
    case 1: counts[3]++; break;
    case 2: total++; break;
    case 3: return x + 2;
    case 4: return (float)x * 0.1f;
    case 7: return x + n;
    }
    return counts[n] + (x >= 3);
}

void scale(floats by, int n) {
    for (int i = 0; i < n; i++)
        scaled[i] = scaled[i] * by + (floats){1, 2, 3, 4};
}

int main(void) {
    for (const char *p = greeting; __builtin_expect(*p, 1); p++)
        wide = wide * 31 + (*p & 0x3c) + (wide >> 7);
    return f1(total, wide);
}

int entry(void) __attribute__((weak, alias("main")));
