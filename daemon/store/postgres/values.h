#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct pg_result;

// Parameters and results, in PostgreSQL's binary format. Every integer is sent as a bigint, with
// the same bits if it is unsigned, and every string as a bytea.
namespace poold::store::postgres {

struct Parameter {
  unsigned type;  // An OID.
  std::string bytes;
};

// A parameter that holds one column of many rows, for unnest().
class Array {
 public:
  bool empty() const { return size_ == 0; }
  void add_null();
  Parameter finish() &&;

 protected:
  Array(unsigned type, unsigned element_type);
  void add_element(std::string_view bytes);

 private:
  Parameter parameter_;
  unsigned element_type_;
  std::uint32_t size_ = 0;
};

class Integers : public Array {
 public:
  Integers();
  explicit Integers(std::span<const std::uint64_t> values);
  void add(std::int64_t value);
  void add_unless_zero(std::int64_t value) { value != 0 ? add(value) : add_null(); }
};

class Strings : public Array {
 public:
  Strings();
  void add(std::string_view value) { add_element(value); }
  void add_unless_empty(std::string_view value) { value.empty() ? add_null() : add(value); }
};

Parameter to_parameter(std::int64_t value);
Parameter to_parameter(std::string_view value);
inline Parameter to_parameter(Array&& array) { return std::move(array).finish(); }

// It points into its Rows.
class Row {
 public:
  Row(const pg_result* result, int index) : result_(result), index_(index) {}

  bool is_null(int column) const;
  // Of a boolean or an integer of any size. Zero for null.
  std::int64_t integer(int column) const;
  std::string_view bytes(int column) const;

  // A row is its own iterator.
  Row operator*() const { return *this; }
  void operator++() { ++index_; }
  bool operator==(const Row&) const = default;

 private:
  const pg_result* result_;
  int index_;
};

class Rows {
 public:
  explicit Rows(pg_result* result = nullptr);

  std::size_t size() const;
  bool empty() const { return size() == 0; }
  Row begin() const { return {result_.get(), 0}; }
  Row end() const { return {result_.get(), static_cast<int>(size())}; }
  // These two throw StoreError if there is no row.
  Row front() const { return at(0); }
  Row back() const { return at(size() - 1); }

 private:
  Row at(std::size_t index) const;

  std::unique_ptr<pg_result, void (*)(pg_result*)> result_;
};

}  // namespace poold::store::postgres
