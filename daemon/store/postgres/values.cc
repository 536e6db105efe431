#include "store/postgres/values.h"

#include <endian.h>
#include <libpq-fe.h>

#include <array>
#include <cstring>

#include "store/error.h"

namespace poold::store::postgres {
namespace {

// From pg_type. They never change.
constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr Oid kByteaArray = 1001;
constexpr Oid kBigintArray = 1016;

// Dimensions, flags, the elements' type, their number, and the first index.
using ArrayHeader = std::array<std::uint32_t, 5>;

template <class Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

Array::Array(unsigned type, unsigned element_type)
    : parameter_{type, std::string(sizeof(ArrayHeader), '\0')}, element_type_(element_type) {}

void Array::add_null() {
  parameter_.bytes.append(bytes_of(std::int32_t{-1}));
  ++size_;
}

void Array::add_element(std::string_view bytes) {
  parameter_.bytes.append(bytes_of(htobe32(bytes.size()))).append(bytes);
  ++size_;
}

Parameter Array::finish() && {
  const ArrayHeader header = {htobe32(1), 0, htobe32(element_type_), htobe32(size_), htobe32(1)};
  std::memcpy(parameter_.bytes.data(), header.data(), sizeof header);
  return std::move(parameter_);
}

Integers::Integers() : Array(kBigintArray, kBigint) {}

Integers::Integers(std::span<const std::uint64_t> values) : Integers() {
  for (const std::uint64_t value : values) add(value);
}

void Integers::add(std::int64_t value) { add_element(bytes_of(htobe64(value))); }

Strings::Strings() : Array(kByteaArray, kBytea) {}

Parameter to_parameter(std::int64_t value) {
  return {kBigint, std::string(bytes_of(htobe64(value)))};
}

Parameter to_parameter(std::string_view value) { return {kBytea, std::string(value)}; }

bool Row::is_null(int column) const { return PQgetisnull(result_, index_, column) != 0; }

std::int64_t Row::integer(int column) const {
  const std::string_view big_endian = bytes(column);
  const bool is_negative = !big_endian.empty() && (big_endian[0] & 0x80) != 0;
  std::uint64_t value = is_negative ? UINT64_MAX : 0;
  for (const char byte : big_endian) value = value << 8 | static_cast<unsigned char>(byte);
  return static_cast<std::int64_t>(value);
}

std::string_view Row::bytes(int column) const {
  return {PQgetvalue(result_, index_, column),
          static_cast<std::size_t>(PQgetlength(result_, index_, column))};
}

Rows::Rows(pg_result* result) : result_(result, &PQclear) {}

std::size_t Rows::size() const { return PQntuples(result_.get()); }

Row Rows::at(std::size_t index) const {
  if (index >= size()) throw StoreError("the PostgreSQL store is damaged: a row is missing");
  return {result_.get(), static_cast<int>(index)};
}

}  // namespace poold::store::postgres
