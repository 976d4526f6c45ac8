// Streams, exceptions, clocks and std::filesystem, within the empty folder that is the argument.
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <set>
#include <thread>

namespace fs = std::filesystem;

int main(int, char **argv) {
    fs::current_path(argv[1]);
    fs::create_directories("a/b");
    std::ofstream("a/b/first") << "some text\n";
    fs::copy_file("a/b/first", "a/second");
    std::cout << std::ifstream(fs::canonical("a/b/../second")).rdbuf();
    fs::recursive_directory_iterator walk(".");
    for (const fs::path &path : std::set<fs::path>(begin(walk), end(walk)))
        std::cout << path << '\n';
    std::cout << fs::remove_all("a") << '\n';
    try {
        std::cout << fs::file_size("a");
    } catch (const fs::filesystem_error &error) {
        std::cout << error.what() << '\n';
    }

    auto start = std::chrono::steady_clock::now();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    std::cout << (std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(2)) << '\n';
    std::random_device device;
    std::cout << (device() != device()) << '\n';
}
