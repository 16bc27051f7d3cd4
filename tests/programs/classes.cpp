// Virtual methods: inherited, replaced, pure, and from two bases. It needs no library, so that every toolchain links it.

volatile int sink;

namespace zoo {
struct Animal {
    Animal() { sink = 1; }
    virtual int legs() { return sink + 4; }
    virtual int noise() = 0;
};
struct Bird : Animal {
    int legs() override { return sink + 2; }
    int noise() override { return sink * 3; }
    virtual int wings() { return sink - 2; }
};
}

struct Swimmer {
    virtual int depth() { return sink * 7; }
};
struct Duck : zoo::Bird, Swimmer {
    int noise() override { return sink * 5; }
};

__attribute__((noinline)) int count(zoo::Animal *animal) { return animal->legs() + animal->noise(); }

#ifdef _MSC_VER
extern "C" int _purecall() { return sink; }
void *type_info_table __asm__("??_7type_info@@6B@");
#endif

int main() {
    zoo::Bird bird;
    Duck duck;
    Swimmer swimmer;
    return count(&bird) + count(&duck) + swimmer.depth();
}
