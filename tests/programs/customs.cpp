// A crackme in C++ that reads a licence file, and takes a line apart with string streams.
// The first argument is the number of a check. Optimised, they have the streams' constructors inlined.
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>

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
    bool (*checks[])() = {is_licensed, is_stamped, is_declared, is_listed, is_cleared};
    bool passes = checks[argv[1][0] - '0']();
    std::cout << (passes ? "Pass" : "Halt") << std::endl;
}
