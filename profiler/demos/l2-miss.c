/* Three ways to wait for memory, each with its own remedy: writing an array, reading it, and
 * following links through it. Try it with --mode l2-miss, or with --set l2.size=16MiB. */

#include "guest.h"

enum { ORDERS = 262144 };

/* One order fills a G4's cache line, and all of them fill even a Core 2's L2 cache twice. */
struct order {
    const struct order *next;
    uint32_t price;
    uint32_t details[6];
};

static struct order orders[ORDERS] __attribute__((aligned(32)));

/* This congruence visits every order once before it repeats. */
SEPARATE static void link_orders(void)
{
    for (uint32_t i = 0; i < ORDERS; i++)
        orders[i] = (struct order){&orders[(i * 20077 + 12345) % ORDERS], i, {i, i, i, i, i, i}};
}

SEPARATE static uint32_t total_by_index(void)
{
    uint32_t total = 0;
    for (int i = 0; i < ORDERS; i++)
        total += orders[i].price;
    return total;
}

SEPARATE static uint32_t total_by_link(void)
{
    uint32_t total = 0;
    const struct order *order = orders;
    do {
        total += order->price;
        order = order->next;
    } while (order != orders);
    return total;
}

int main(void)
{
    link_orders();
    return total_by_index() != total_by_link();
}
