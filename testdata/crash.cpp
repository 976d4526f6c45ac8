// Reads through a null pointer, 100 calls deep, in functions whose names need demangling.

#include "../profiler/demos/guest.h"

namespace storage {

template <typename Key, int Fanout> struct Node {
    Key key;

    Key load() const { return *static_cast<const volatile Key *>(&key); }
    SEPARATE Key first_key() const { return load() + 1; }
};

SEPARATE int descend(const Node<int, 16> *node, int levels)
{
    const volatile int key = levels == 0 ? node->first_key() : descend(node, levels - 1);
    return key;
}

} // namespace storage

int main() { return storage::descend(nullptr, 99) + 1; }
