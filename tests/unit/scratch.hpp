#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace jobmeter {

/// A test with a directory of its own.
class Scratch : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(root); }
  void TearDown() override { std::filesystem::remove_all(root); }

  void write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name, std::ios::binary) << content;
  }

  const std::filesystem::path root =
      testing::TempDir() + "/jobmeter-unit-" + std::to_string(getpid());
};

}  // namespace jobmeter
