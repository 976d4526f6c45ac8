/* A program formats numbers and hands the digits to a serial driver. The driver sets the
 * performance monitor mark on entry and clears it on exit. Try it with --mode marked. */

#include "guest.h"

enum { NUMBERS = 5000, DIGITS = 8 };

static volatile uint32_t transmit_register;
static uint32_t sent;

/* The driver. */

SEPARATE static uint32_t parity(uint32_t byte)
{
    byte ^= byte >> 4;
    byte ^= byte >> 2;
    byte ^= byte >> 1;
    return byte & 1;
}

SEPARATE static void uart_write(const uint8_t *bytes, int length)
{
    mark_set();
    for (int i = 0; i < length; i++) {
        transmit_register = bytes[i] | parity(bytes[i]) << 8;
        sent++;
    }
    mark_clear();
}

/* The application. */

SEPARATE static void format_number(uint8_t *digits, uint32_t number, uint32_t base)
{
    for (int i = DIGITS - 1; i >= 0; i--) {
        digits[i] = '0' + number % base;
        number /= base;
    }
}

int main(void)
{
    uint8_t digits[DIGITS];
    for (uint32_t i = 0; i < NUMBERS; i++) {
        format_number(digits, i * i, 10);
        uart_write(digits, DIGITS);
    }
    return sent != NUMBERS * DIGITS;
}
