// A crackme in C++: a number, a word and a line, checked with std::string against keys that a constructor makes.
#include <iostream>
#include <string>
#include <vector>

static std::string scramble(std::string text) {
    for (char &letter : text) letter ^= 3;
    return text;
}

static const std::string word_key = scramble("pfpbnf");

// The emulator calls this one.
extern "C" int first_gate(int gate) {
    static int first = gate;
    return first;
}

static bool fits(const std::string &line) {
    if (line.size() != 9 || line.substr(0, 4) != "key-" || line.find('!') != 8) return false;
    std::string shifted;
    std::vector<char> letters(line.begin(), line.end());
    for (size_t index = 4; index < 8; index++) shifted += char(letters[index] + index);
    return shifted.compare("xzuy") == 0;
}

int main() {
    int number;
    std::string word, line;
    std::cout << "Ticket " << 7 << ": " << std::flush;
    if (!(std::cin >> number >> word)) return 2;
    std::cin.ignore();
    if (number * 3 != 1263 || word != word_key || !std::getline(std::cin, line) || !fits(line)) {
        std::cerr << "No entry" << std::endl;
        return 1;
    }
    std::cout << "Entry at gate " << 12 << std::endl;
}
