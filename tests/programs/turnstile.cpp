// A crackme in C++: a number, a word and a line, checked with std::string against keys that a constructor makes.
// An argument picks another check by its number, with files and string streams.
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>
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

static bool has_ticket() {
    int number;
    std::string word, line;
    std::cout << "Ticket " << 7 << ": " << std::flush;
    if (!(std::cin >> number >> word)) return false;
    std::cin.ignore();
    return number * 3 == 1263 && word == word_key && std::getline(std::cin, line) && fits(line);
}

// Optimised, some of these have the streams' constructors inlined.

static bool is_licensed() {
    std::ifstream file("licence.txt");
    std::string owner;
    int seats;
    if (!file.is_open() || !std::getline(file, owner) || !(file >> seats)) return false;
    file.close();
    return owner == "ACME Ltd" && seats * 3 == 75;
}

static bool is_stamped() {
    std::ifstream file;
    char stamp[4];
    file.open(std::string("stamp.bin"), std::ios::binary | std::ios::ate);
    if (!file || file.tellg() != 5) return false;
    file.seekg(1, std::ios::beg);
    return file.read(stamp, 4) && file.gcount() == 4 && stamp[0] == 0 && stamp[3] == 'Z';
}

static bool is_declared() {
    std::ifstream file("goods");
    std::stringstream whole;
    whole << file.rdbuf();
    return whole.str() == "tea\nsilk";
}

static bool is_listed() {
    std::ifstream file("manifest");
    return file.peek() == 'r' && std::string(std::istreambuf_iterator<char>(file), {}) == "rum";
}

static bool is_cleared() {
    std::string line, port;
    int berth;
    std::getline(std::cin, line);
    if (line.size() != 6) return false;
    std::istringstream fields(line);
    if (!std::getline(fields, port, '-') || !(fields >> berth) || berth != 42) return false;
    std::ostringstream spelled;
    for (unsigned char letter : port) spelled << std::hex << std::setw(2) << std::setfill('0') << (letter ^ 0x60);
    spelled << '/' << std::dec << 10;
    return spelled.str() == "32090f/10";
}

int main(int argc, char **argv) {
    bool (*others[])() = {is_licensed, is_stamped, is_declared, is_listed, is_cleared};
    if (!(argc > 1 ? others[argv[1][0] - '0'] : has_ticket)()) {
        std::cerr << "No entry" << std::endl;
        return 1;
    }
    std::cout << "Entry at gate " << 12 << std::endl;
}
